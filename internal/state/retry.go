package state

import (
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

// The delays between the tries of one request double up to longestDelay, and add up
// to at least 75 seconds.
const (
	tries        = 26
	firstDelay   = 100 * time.Millisecond
	longestDelay = 4 * time.Second
)

// patientRetryer outlasts an outage of a minute, and says so once it has waited a
// few seconds. To the SDK's own cases it adds two: S3 answers 409 while another
// conditional write is under way, and R2 429 to a second write within a second.
func patientRetryer(waiting func(cause error)) aws.Retryer {
	var said sync.Once
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = tries, ratelimit.None
		o.Retryables = append(o.Retryables, retry.RetryableHTTPStatusCode{
			Codes: map[int]struct{}{http.StatusConflict: {}, http.StatusTooManyRequests: {}},
		})
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, cause error) (time.Duration, error) {
			delay := min(firstDelay<<(attempt-1), longestDelay)
			if delay == longestDelay {
				said.Do(func() { waiting(cause) })
			}
			return delay + rand.N(delay/4), nil
		})
	})
}
