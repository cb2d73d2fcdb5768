package tf

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/internal/tf/providerschema"
)

// To brief the tool is to answer its first start of a provider ourselves, with the
// provider's own schemas for just the types that the module and its state mention:
//
//	terraform plan    1st start   our server     schemas
//	                  2nd start   the provider   validate
//	                  3rd start   the provider   configure, read, plan
//
// The provider gets the calls that it always gets, directly, in a process of its own
// for each configuration, and outlives us with the tool. A type that is missing is an
// error in the tool, never another result, and so is any other use of the first start.
// A briefed command that fails before it has changed anything is run again unbriefed.

// Shared is what the modules of one command need to find out only once. The zero
// value is ready.
type Shared struct {
	versions await.Once[string, string]
	// schemas are nil for a provider that would not give them.
	schemas await.Once[string, *providerschema.Schemas]
}

// A briefing serves the commands of one operation.
type briefing struct {
	// state is the text of the state, if that has been read.
	state []byte
	// words are those of the module's text, once it has been read, and of the state.
	words map[string]bool
	// off is set once a briefed command has failed.
	off bool
}

func (b *briefing) learn(text []byte) {
	apart := func(r rune) bool { return r != '_' && r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(string(text), apart) {
		b.words[word] = true
	}
}

// scan reads every configuration file of a working copy, downloaded ones included.
func (b *briefing) scan(c *workingCopy) {
	b.words = map[string]bool{}
	_ = filepath.WalkDir(c.file(""), func(name string, _ fs.DirEntry, _ error) error {
		if isConfigFile(name) {
			text, _ := os.ReadFile(name) // What is missed makes the command fail, and run again.
			b.learn(text)
		}
		return nil
	})
}

// briefed runs a command, which reports whether it failed and may be run again.
func (r *runner) briefed(ctx context.Context, command func() (repeat bool)) {
	withdraw, offered := r.offerSchemas(ctx)
	repeat := command()
	withdraw()
	if repeat && offered && ctx.Err() == nil {
		r.briefing.off = true
		r.log("running that again, with the providers' whole schemas")
		command()
	}
}

func (r *runner) offerSchemas(ctx context.Context) (withdraw func(), offered bool) {
	var withdrawals []func()
	providers, _ := installedLaunchers(r.copy.dir)
	for _, provider := range providers {
		dir := filepath.Join(r.copy.dir, launchersDir, provider.name())
		// A run that was killed may have left its offer.
		if err := clearOffer(dir); err != nil || r.briefing.off {
			continue
		}
		schemas := r.schemasOf(ctx, provider)
		if schemas == nil {
			continue
		}
		if r.briefing.words == nil {
			r.briefing.scan(r.copy)
		}
		r.briefing.learn(r.briefing.state)
		if withdraw, err := offer(dir, schemas.Only(r.briefing.words)); err == nil {
			withdrawals = append(withdrawals, withdraw)
		}
	}
	return func() {
		for _, withdraw := range withdrawals {
			withdraw()
		}
	}, len(withdrawals) > 0
}

// schemasOf asks a provider once for each environment, since a few have variables
// that switch schemas. They are not kept on disk, where the shell's could differ too.
func (r *runner) schemasOf(ctx context.Context, provider verified) *providerschema.Schemas {
	env := maps.Clone(r.module.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { return strings.HasPrefix(name, "TF_VAR_") })
	key := data.Digest([]any{provider.Files, environ(env, "")})
	schemas, _ := r.module.shared().schemas.Get(key, func() (*providerschema.Schemas, error) {
		schemas, err := providerschema.Fetch(ctx, provider.Program, r.copy.dir, environ(r.env, r.copy.dir))
		if err != nil {
			r.log("the schemas of " + provider.Selection.Address + " are left to the tool: " + err.Error())
		}
		return schemas, ctx.Err()
	})
	return schemas
}

// offer serves schemas to the next start of the launcher whose directory is given.
// The launcher stands for the plugin's process, and ends when it is sent a line.
func offer(dir string, schemas *providerschema.Schemas) (withdraw func(), err error) {
	name := filepath.Join(dir, "done")
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		return nil, err
	}
	done, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return nil, errors.Join(err, clearOffer(dir))
	}
	closeOffer := func() { _ = errors.Join(clearOffer(dir), done.Close()) } // The next offer clears it too.
	server, err := schemas.Serve(func() { _, _ = done.WriteString("\n") })  // Otherwise the tool kills it.
	if err != nil {
		closeOffer()
		return nil, err
	}
	withdraw = func() { closeOffer(); server.Close() }
	if err := localfs.Write(filepath.Join(dir, "handshake"), []byte(server.Handshake+"\n")); err != nil {
		withdraw()
		return nil, err
	}
	return withdraw, nil
}

func clearOffer(dir string) error {
	return errors.Join(localfs.Remove(filepath.Join(dir, "done")), localfs.Remove(filepath.Join(dir, "claimed")))
}
