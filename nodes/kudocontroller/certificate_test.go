package kudocontroller

import (
	"testing"
	"time"
)

func TestACertificateIsRenewedBeforeItExpiresWithoutAGap(t *testing.T) {
	host, start := webhookHost("kudo-system"), time.Now()
	first, err := new(certificate).renewed(host, start)
	if err != nil {
		t.Fatal(err)
	}
	due := start.Add(lifetime - renewBefore + time.Hour)
	if err := first.check(host, due.Add(-2*time.Hour)); err != nil {
		t.Errorf("renewed early: %v", err)
	}
	if first.check(host, due) == nil {
		t.Error("not renewed when due")
	}
	if first.check(webhookHost("elsewhere"), start) == nil {
		t.Error("accepted for another namespace")
	}
	second, err := first.renewed(host, due)
	if err != nil {
		t.Fatal(err)
	}
	if err := second.check(host, due); err != nil {
		t.Errorf("the new certificate: %v", err)
	}
	stillServed := certificate{second.authorities, first.chain, first.key}
	if err := stillServed.check(host, start); err != nil {
		t.Errorf("the old certificate under the new authorities: %v", err)
	}
	if untrusted := (certificate{first.authorities, second.chain, second.key}); untrusted.check(host, due) == nil {
		t.Error("accepted without its authority")
	}
}
