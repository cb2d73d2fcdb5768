// Package awsenv guards the choice of an AWS account through environment variables.
package awsenv

import (
	"os"

	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/nodes"
)

// CheckProfile refuses a node whose env, at a path of its inputs, names a profile
// that the AWS SDKs would pass over for credentials in our own environment. Neither
// can be assumed: the node's resources may well be in the shell's account by now.
func CheckProfile(inputs nodes.Values, env nodes.Path) error {
	given := func(name string) (text string, set bool) {
		value, found := inputs.Get(data.Below(env, name)...)
		text, _ = value.(string)
		return text, found || !inputs.IsKnown(data.Below(env, name)...)
	}
	for _, profile := range []string{"AWS_PROFILE", "AWS_DEFAULT_PROFILE"} {
		if text, set := given(profile); !set || text == "" && inputs.IsKnown(data.Below(env, profile)...) {
			continue
		}
		if id, _ := given("AWS_ACCESS_KEY_ID"); id != "" {
			return nil
		}
		for _, stronger := range []string{"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE"} {
			if _, set := given(stronger); !set && os.Getenv(stronger) != "" {
				return nodes.Refuse(data.Below(env, profile), "%s would be ignored, because %s is set in your shell and wins, "+
					"so the node would act in the shell's account; unset that, or add %[2]s: \"\" to the node's env", profile, stronger)
			}
		}
	}
	return nil
}
