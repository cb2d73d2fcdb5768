package tf

import (
	"context"
	"os"
	"time"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// Readings are what a plan's data sources returned: a digest of each value, by its
// path. They are nil if the plan file cannot be read.
type Readings map[string]string

func readingsInPlan(file []byte) Readings {
	var refreshed struct {
		Resources []struct {
			Module, Mode, Type, Name string
			Instances                []struct {
				Key        any `json:"index_key"`
				Attributes any
			}
		}
	}
	entries, err := readPlan(file, func(name string) bool { return name == refreshedEntry })
	if err != nil || data.Unmarshal(entries[refreshedEntry], &refreshed) != nil {
		return nil
	}
	readings := Readings{}
	for _, r := range refreshed.Resources {
		if r.Mode != "data" {
			continue
		}
		for _, instance := range r.Instances {
			address := nodes.Path{r.Module, r.Type, r.Name, data.Text(instance.Key)}
			data.Leaves(address, instance.Attributes, func(path nodes.Path, leaf any) {
				readings[path.String()] = data.Digest(leaf)
			})
		}
	}
	return readings
}

// differences are the paths that have another value in other, or are only in one.
func (r Readings) differences(other Readings) map[string]bool {
	paths := map[string]bool{}
	for _, side := range []Readings{r, other} {
		for path := range side {
			if r[path] != other[path] {
				paths[path] = true
			}
		}
	}
	return paths
}

// readsUpstream reports whether a data source may have read what an upstream node
// wrote during this run. The reviewed values would then be stale, and dependsOn in
// vain. Such a reading changes once and stays, where a clock goes on changing, so
// one more plan tells them apart.
func (o *operation) readsUpstream(ctx context.Context, plan *Plan) bool {
	earlier := plan.options.BeforeUpstream
	if earlier == nil || !o.config.readsData && !plan.prior.hasData {
		return false
	}
	if *earlier == nil || plan.Readings == nil {
		return true
	}
	changed := plan.Readings.differences(*earlier)
	if len(changed) == 0 {
		return false
	}
	// A clock that counts seconds must have moved on.
	if !await.Sleep(ctx, time.Second) {
		return true
	}
	name, err := o.copy.writePrivate("second-plan", nil)
	if err == nil {
		_, err = o.runPlan(ctx, name, plan.options)
	}
	if err != nil {
		return true
	}
	file, _ := os.ReadFile(name) // Without it there are no readings.
	again := readingsInPlan(file)
	varying := plan.Readings.differences(again)
	for path := range changed {
		if !varying[path] {
			return true
		}
	}
	return again == nil
}
