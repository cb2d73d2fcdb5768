package migrate

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Secret declares a secret, unless there is one with that source.
func (d *Draft) Secret(at Position, name string, source map[string]any) *Secret {
	key := Identity(source)
	if d.secrets[key] == nil {
		d.secrets[key] = &Secret{name: name, source: source, at: at}
	}
	return d.secrets[key]
}

// SecretFromEnv declares a secret that an environment variable holds. About continues a
// sentence that starts with the variable.
func (d *Draft) SecretFromEnv(at Position, variable, about string) *Secret {
	secret := d.Secret(at, strings.TrimPrefix(variable, "TF_VAR_"), map[string]any{"env": variable})
	if about != "" {
		secret.about = about
	}
	return secret
}

// Withhold returns a secret in the place of a value that the files have in clear text. Two
// values never share a variable: the second has its name with _2.
func (d *Draft) Withhold(at Position, variable string, value any) *Secret {
	id := Identity(value)
	if !slices.Contains(d.withheld[variable], id) {
		d.withheld[variable] = append(d.withheld[variable], id)
	}
	if i := slices.Index(d.withheld[variable], id); i > 0 {
		variable = fmt.Sprintf("%s_%d", variable, i+1)
	}
	return d.SecretFromEnv(at, variable, "has to hold the value that is written out here, which was not copied")
}

var passwordInURL = regexp.MustCompile(`://[^/@:\s]*:([^/@\s]+)@|://([^/@:\s]{20,})@|[?&]sshkey=([^&]+)`)

// WithoutPassword returns an address in which a variable stands for the password or token.
func (d *Draft) WithoutPassword(at Position, address, variable string) any {
	match := passwordInURL.FindStringSubmatchIndex(address)
	for i := 2; i < len(match); i += 2 {
		if match[i] >= 0 {
			return Join(address[:match[i]], d.Withhold(at, variable, address[match[i]:match[i+1]]), address[match[i+1]:])
		}
	}
	return address
}

// FileText returns what stands for a file's text: the text itself, or a secret if the file
// seems to be one.
func (d *Draft) FileText(at Position, name, text string) any {
	isCode := slices.Contains([]string{".tf", ".tofu", ".hcl", ".tpl", ".tftpl", ".tmpl", ".gotmpl", ".sh", ".pub"}, filepath.Ext(name))
	secret := d.choices.secret[name] || strings.Contains(text, "PRIVATE KEY-----") || !isCode && !strings.Contains(text, "ENC[") && d.IsPrivate(name)
	trimmed := strings.TrimSpace(text)
	if trimmed == "" {
		return text
	}
	if !secret {
		d.copied[trimmed] = append(d.copied[trimmed], name)
		return text
	}
	// A secret file loses its final newline, which the other tool keeps.
	ending := ""
	for _, newline := range []string{"\n", "\r\n"} {
		if strings.HasSuffix(text, newline) {
			ending = newline
		}
	}
	return Join(d.Secret(at, stem(name), map[string]any{"file": d.Path(name)}), ending)
}

// IsPrivate reports whether a file's name suggests secrets, or Git ignores it although it
// keeps its directory. What is in it does not belong in a file that will be committed.
func (d *Draft) IsPrivate(name string) bool {
	if base := filepath.Base(name); NamesSecret(base) && !slices.Contains(words(base), "policy") {
		return true
	}
	// Git fails if it ignores neither, and outside a repository.
	ignored, _ := d.Run(context.Background(), Invocation{
		Dir: filepath.Dir(name), Command: []string{"git", "-c", "core.fsmonitor=false", "check-ignore", "--", ".", "./" + filepath.Base(name)},
	})
	return strings.Count(ignored, "\n") == 1 && ignored != ".\n"
}

// Command declares a secret that a program prints when it runs in a directory.
func (d *Draft) Command(at Position, dir string, command []string) *Secret {
	name := stem(command[0])
	if dir != d.Out {
		command = append([]string{"sh", "-c", `cd "$0" && exec "$@"`, d.Path(dir)}, command...)
	}
	return d.Secret(at, name, map[string]any{"exec": List(command)})
}

func stem(name string) string {
	base, _, _ := strings.Cut(strings.TrimLeft(filepath.Base(name), "."), ".")
	return base
}

var (
	secretWord = regexp.MustCompile(`^(.*(password|passwd|passphrase|secret|token|credential|apikey|privatekey|accesskey)s?` +
		`|pass|pw|pwd|key|keys|auth|creds|private|dsn|pat|webhook|license|licence|salt|cookie|jwt|bearer)$`)
	// referenceWord ends a name that only says where a secret is, as in KMS_KEY_ID.
	referenceWord = regexp.MustCompile(`^(arn|id|name|path|file|dir|enabled|version|region|prefix|alias|ttl|length)$`)
	settingWord   = regexp.MustCompile(`^(env|environment|stage|tier|region|zone|location|account|project|subscription|tenant|` +
		`namespace|cluster|context|workspace|version|tag|image|branch|commit|sha|ref|domain|host|hostname|port|bucket|prefix|` +
		`suffix|name|profile|replicas|count|size|type|cidr|owner|team|dir|path|home|root|level|enabled?|debug|ci|arn)$`)
	credential = regexp.MustCompile(`://[^/@\s]*:[^/@\s]+@|PRIVATE KEY-----|(?i:password|pwd|secret|token|sig)=|hooks\.slack\.com/|` +
		`^(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk[-_]|hvs\.|eyJ|AKIA|ASIA|AIza|AGE-SECRET-KEY-)[\w.-]{10,}`)
	passwordName = regexp.MustCompile(`(password|passwd|passphrase|token|(api|private|secret|access)_?key|client_?secret)$`)
	opaque       = regexp.MustCompile(`^[A-Za-z0-9+/=_]{24,}$`)
)

// NamesSecret reports whether a name is one that secrets have.
func NamesSecret(name string) bool {
	parts := words(name)
	if slices.Contains(parts, "access") && slices.Contains(parts, "key") {
		return true
	}
	return slices.ContainsFunc(parts, secretWord.MatchString) && !referenceWord.MatchString(parts[len(parts)-1])
}

// NamesPassword is NamesSecret without the words that have other senses, such as "key".
func NamesPassword(name string) bool { return passwordName.MatchString(identifier(name)) }

func namesSetting(name string) bool { return slices.ContainsFunc(words(name), settingWord.MatchString) }

// HoldsCredential reports whether a text has the form of a known kind of credential.
func HoldsCredential(text string) bool { return credential.MatchString(text) }

// LooksSecret also counts a text that is only long and random.
func LooksSecret(text string) bool {
	mixed := strings.ToLower(text) != text && strings.ToUpper(text) != text && strings.ContainsAny(text, "0123456789")
	return HoldsCredential(text) || mixed && opaque.MatchString(text) && !strings.HasPrefix(text, "/")
}

// provision tells the user what a secret needs from them, if anything.
func (s *Secret) provision() (Note, bool) {
	variable, fromEnv := s.source["env"]
	text := fmt.Sprintf("$%s became a secret, so it has to be set for plan and up", variable)
	if s.about != "" {
		text += ". It " + s.about
	}
	return Note{s.at, text}, fromEnv
}
