package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
)

// historyRow takes turns between a first up with the history and one without, in a git
// repository. The difference is small, so it takes three times the usual runs.
func (b *bench) historyRow(ctx context.Context) error {
	took := map[int]*sample{100: {}, 0: {}}
	for round := range 3 * b.repeats {
		for _, keep := range [][]int{{100, 0}, {0, 100}}[round%2] {
			dir, env := filepath.Join(b.dir, fmt.Sprint("history-", round, "-", keep)), plain(newGraph("layered", b.nodes)).ours("")
			env["env.cue"] += fmt.Sprintf("orchestrate: history: keep: %d\n", keep)
			git := func(args ...string) error { return b.command(ctx, dir, "git", args...).run() }
			err := errors.Join(env.write(dir), git("init"), git("add", "."),
				git("-c", "user.name=bench", "-c", "user.email=bench@example.com", "commit", "--message=Begin"))
			if err = errors.Join(err, took[keep].time(b.ours(ctx, dir, "up", "--yes").run)); err != nil {
				return err
			}
		}
	}
	with, without := took[100].median(), took[0].median()
	b.add(row{
		work: fmt.Sprintf("No provider: first `up --yes` of %d nodes, with the history and without", b.nodes),
		ours: fmt.Sprintf("%s and %s (%+.1f%%)", brief(with), brief(without), 100*(ratio(with, without)-1)),
	})
	return nil
}
