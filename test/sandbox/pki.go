package sandbox

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	adminGroup = "system:masters"
	// systemGroup marks the parts of the cluster, whose requests are not audited.
	systemGroup = "sandbox:system"
)

type authority struct {
	cert    *x509.Certificate
	certPEM []byte
	key     crypto.PrivateKey
}

// newAuthority uses the given certificate and key, or makes its own.
func newAuthority(certPEM, keyPEM []byte) (*authority, error) {
	if certPEM != nil || keyPEM != nil {
		pair, err := tls.X509KeyPair(certPEM, keyPEM)
		if err != nil {
			return nil, fmt.Errorf("reading the certificate authority: %w", err)
		}
		return &authority{cert: pair.Leaf, certPEM: certPEM, key: pair.PrivateKey}, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "sandbox-ca"}, key)
	if err != nil {
		return nil, err
	}
	certPEM, err = certutil.EncodeCertificates(cert)
	return &authority{cert: cert, certPEM: certPEM, key: key}, err
}

// issue returns a certificate that serves for a user, and for a server on loopback.
func (a *authority) issue(user string, groups, dnsNames []string) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	addresses := []net.IP{net.IPv4(127, 0, 0, 1)}
	names := []string{"localhost"}
	for _, name := range dnsNames {
		if address := net.ParseIP(name); address != nil {
			addresses = append(addresses, address)
		} else {
			names = append(names, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		DNSNames:    names,
		IPAddresses: addresses,
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, a.cert, key.Public(), a.key)
	if err != nil {
		return nil, nil, err
	}
	if certPEM, err = certutil.EncodeCertificates(&x509.Certificate{Raw: der}); err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return certPEM, keyPEM, err
}
