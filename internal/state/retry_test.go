package state

import (
	"errors"
	"testing"
	"time"
)

func TestRetriesOutlastAnOutageOfAMinuteAndSaySoOnce(t *testing.T) {
	said, waited := 0, time.Duration(0)
	retryer := patientRetryer(func(error) { said++ })
	for attempt := 1; attempt < retryer.MaxAttempts(); attempt++ {
		delay, err := retryer.RetryDelay(attempt, errors.New("unavailable"))
		if err != nil {
			t.Fatal(err)
		}
		waited += delay
	}
	if waited < 75*time.Second || waited > callTimeout || said != 1 {
		t.Errorf("the delays add up to %s, and were announced %d times", waited, said)
	}
}
