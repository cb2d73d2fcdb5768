package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/internal/data"
)

// minFragment is the shortest piece of base64 that is unlikely to occur by chance.
const minFragment = 8

// forms lists the ways in which a program may print a secret.
func forms(secret string) []string {
	all := append(escaped(secret), base64Forms(secret)...)
	if trimmed := strings.TrimSpace(secret); trimmed != secret {
		all = append(all, escaped(trimmed)...)
	}
	// A program that takes a URL apart may quote the password alone.
	if address, err := url.Parse(secret); err == nil {
		if password, set := address.User.Password(); set {
			all = append(all, escaped(password)...)
		}
	}
	return all
}

// lineForms lists the ways in which a program may print one line of a secret.
func lineForms(secret string) []string {
	var all []string
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); line != secret && len(line) >= MinLength {
			all = append(all, escaped(line)...)
		}
	}
	return all
}

func escaped(text string) []string {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	inJSON := inner(data.Text(text))
	forHTML, _ := json.Marshal(text) // A string always encodes.
	query := url.QueryEscape(text)
	return []string{
		text,
		inJSON, inner(string(forHTML)), inner(data.Text(inJSON)),
		inner(strconv.Quote(text)), inner(strconv.QuoteToASCII(text)),
		query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(text),
		strings.TrimPrefix(url.UserPassword("", text).String(), ":"),
	}
}

// base64Forms encodes the secret alone, and at each of the three offsets that it
// can have in a longer text such as "user:password".
func base64Forms(secret string) []string {
	var all []string
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := encoding.EncodeToString([]byte(secret))
		all = append(all, whole, strings.TrimRight(whole, "="))
		for offset := range 3 {
			shifted := encoding.EncodeToString(append(make([]byte, offset), secret...))
			// Only these characters take all six of their bits from the secret.
			from, to := (offset*8+5)/6, (offset+len(secret))*8/6
			if to-from >= minFragment {
				all = append(all, shifted[from:to])
			}
		}
	}
	return all
}
