package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrate/orchestrate/internal/redact"
	"github.com/orchestrate/orchestrate/nodes"
)

func masker(secrets ...string) *redact.Masker {
	m := redact.New()
	m.Add(secrets...)
	return m
}

func TestMask(t *testing.T) {
	for _, c := range []struct {
		name, text, want string
		secrets          []string
	}{
		{"no secrets", "plain", "plain", nil},
		{"every occurrence", "hunter2 and hunter2", "(secret) and (secret)", []string{"hunter2"}},
		{"longest wins", "a hunter22 b", "a (secret) b", []string{"hunter2", "hunter22"}},
		{"overlap leaves nothing", "abcdefgh", "(secret)", []string{"abcde", "defgh"}},
		{"too short or blank", "abc      YWJj", "abc      YWJj", []string{"abc", "", "     "}},
		{"one line of several", "│ second-line", "│ (secret)", []string{"first-line\r\n  second-line\r\n"}},
		{"trailing newline", "token=hunter2;", "token=(secret);", []string{"hunter2\n"}},
		{"the mask itself", "a secret, (secret)", "a (secret), (secret)", []string{"secret"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := masker(c.secrets...)
			if got := m.Mask(c.text); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if m.Contains(c.text) != (c.text != c.want) || m.Contains(c.want) {
				t.Error("Contains disagrees with Mask")
			}
		})
	}
}

func TestEncodedFormsAreMasked(t *testing.T) {
	const secret = "p@ss <w/rd>&\"é?\x01\\~~~"
	m := masker(secret)
	inJSON, err := json.Marshal(secret)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		string(inJSON):               `"(secret)"`,
		strconv.Quote(secret):        `"(secret)"`,
		strconv.QuoteToASCII(secret): `"(secret)"`,
		url.QueryEscape(secret):      "(secret)",
		url.PathEscape(secret):       "(secret)",

		url.UserPassword("me", secret).String():              "me:(secret)",
		base64.StdEncoding.EncodeToString([]byte(secret)):    "(secret)",
		base64.RawURLEncoding.EncodeToString([]byte(secret)): "(secret)",
	} {
		if got := m.Mask(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		text := base64.StdEncoding.EncodeToString([]byte(user + secret + "!"))
		if before, after, found := strings.Cut(m.Mask(text), redact.Mask); !found || len(before) > 6 || len(after) > 5 {
			t.Errorf("%s became %s", text, m.Mask(text))
		}
	}
}

func TestAddValuesTakesOnlySecretLeaves(t *testing.T) {
	m := redact.New()
	m.AddValues(nodes.Values{
		Data: map[string]any{
			"host": "example",
			"db":   map[string]any{"pin": json.Number("987654"), "tls": true, "keys": []any{"first-key", nil}},
		},
		Secret: []nodes.Path{{"db"}, {"absent"}},
	})
	if got, want := m.Mask("example 987654 true first-key null"), "example (secret) true (secret) null"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWriterMasksHoweverTheTextIsSplit(t *testing.T) {
	m := masker("hunter2")
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		text  string
		chunk int
	}{
		{strings.Repeat("a hunter2 b\n", 50) + "unfinished hunter2", 9},
		{strings.Repeat("hunter2.", 400_000), 50_000},
	} {
		var out strings.Builder
		w := m.Writer(&out)
		for rest := c.text; rest != ""; {
			n := min(len(rest), 1+random.IntN(c.chunk))
			if _, err := io.WriteString(w, rest[:n]); err != nil {
				t.Fatal(err)
			}
			rest = rest[n:]
		}
		if out.Len() == 0 {
			t.Error("everything was held until Close")
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		if out.String() != strings.ReplaceAll(c.text, "hunter2", redact.Mask) {
			t.Errorf("wrong output for chunks of up to %d bytes", c.chunk)
		}
	}
}

func TestSecretsMayBeAddedWhileMasking(t *testing.T) {
	m := redact.New()
	var wg sync.WaitGroup
	for worker := range 8 {
		wg.Go(func() {
			for i := range 250 {
				secret := fmt.Sprintf("password-%d-%04d", worker, i)
				m.Add(secret)
				if got := m.Mask("x " + secret); got != "x (secret)" {
					t.Errorf("got %q", got)
				}
			}
		})
	}
	wg.Wait()
}

func BenchmarkMask(b *testing.B) {
	line := "aws_instance.worker[3]: Still creating... [id=i-0123456789abcdef, password pending, 10s elapsed]"
	for _, count := range []int{0, 10, 10_000} {
		m := redact.New()
		for i := range count {
			m.Add(fmt.Sprintf("password-%d", i))
		}
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			b.SetBytes(int64(len(line)))
			for b.Loop() {
				m.Mask(line)
			}
		})
	}
}
