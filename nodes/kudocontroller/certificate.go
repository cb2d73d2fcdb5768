package kudocontroller

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"time"
)

const (
	// lifetime is long because nothing renews the certificate between runs.
	lifetime    = 10 * 365 * 24 * time.Hour
	renewBefore = 90 * 24 * time.Hour
)

// A certificate is the webhook's, with the authorities that the API server
// trusts for it. All three are PEM.
type certificate struct{ authorities, chain, key []byte }

func webhookHost(namespace string) string { return serviceName + "." + namespace + ".svc" }

// check says why the certificate cannot go on serving host.
func (c *certificate) check(host string, now time.Time) error {
	pair, err := tls.X509KeyPair(c.chain, c.key)
	if err != nil {
		return errors.New("it is missing or damaged")
	}
	if pair.Leaf.NotAfter.Before(now.Add(renewBefore)) {
		return errors.New("it expires on " + pair.Leaf.NotAfter.UTC().Format(time.DateOnly))
	}
	options := x509.VerifyOptions{DNSName: host, CurrentTime: now, Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM(c.authorities)
	options.Intermediates.AppendCertsFromPEM(c.chain)
	if _, err := pair.Leaf.Verify(options); err != nil {
		return errors.New("the API server would not accept it")
	}
	return nil
}

// renewed returns a new self-signed certificate. The authority of its
// predecessor stays trusted, since the controller serves that until it restarts.
func (c *certificate) renewed(host string, now time.Time) (*certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: serviceName}, DNSNames: []string{host},
		NotBefore: now.Add(-24 * time.Hour), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	own := &pem.Block{Type: "CERTIFICATE", Bytes: signed}
	next := &certificate{
		authorities: pem.EncodeToMemory(own), chain: pem.EncodeToMemory(own),
		key: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}
	if previous, _ := pem.Decode(c.authorities); previous != nil && previous.Type == own.Type {
		next.authorities = append(next.authorities, pem.EncodeToMemory(previous)...)
	}
	return next, nil
}
