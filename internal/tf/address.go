package tf

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/orchestrate/orchestrate/nodes"
)

// CheckSecretAddress refuses a module address that is derived from a secret, unless
// Fetch can keep the secret out of every argument list.
func CheckSecretAddress(address string) error {
	_, err := moveCredentials(address, map[string]string{})
	return err
}

// moveCredentials returns an address without the credentials that git would get as
// an argument, and gives them to git through env.
//
// The tool downloads from HTTP, S3 and GCS by itself, and writes an sshkey to a
// file. We know only that an address is secret and not which part is, so it is
// taken to be the credentials, and an address for git without any is refused.
func moveCredentials(address string, env map[string]string) (string, error) {
	getter, rest, forced := strings.Cut(address, "::")
	if !forced || strings.Contains(getter, "/") {
		getter, rest = "", address
	}
	u, err := url.Parse(rest)
	overHTTP := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	switch {
	case overHTTP && getter != "git" && getter != "hg":
		return address, nil
	case overHTTP && getter == "git" && u.User != nil:
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		count, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"])
		env["GIT_CONFIG_COUNT"] = strconv.Itoa(count + 1)
		env[fmt.Sprint("GIT_CONFIG_KEY_", count)] = fmt.Sprintf("http.%s://%s/.extraHeader", u.Scheme, u.Host)
		env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = "Authorization: Basic " + basic
		u.User = nil
		return "git::" + u.String(), nil
	case !overHTTP && getter != "hg" && (strings.Contains(rest, "?sshkey=") || strings.Contains(rest, "&sshkey=")):
		return address, nil
	}
	return "", nodes.Refuse(nodes.Path{"source"}, "source is derived from a secret, and would be in a program's "+
		"arguments, which other users of the machine can read; put the secret only where a credential goes, "+
		"as in git::https://USER:TOKEN@HOST/…, or give git a credential helper or an SSH key")
}
