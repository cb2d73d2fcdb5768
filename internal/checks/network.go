package checks

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/orchestrate/orchestrate/internal/kube"
	"github.com/orchestrate/orchestrate/nodes"
)

const bodyLimit = 1 << 20

type httpCheck struct {
	URL           string            `json:"url"`
	Status        statuses          `json:"status"`
	Body          string            `json:"body"`
	Headers       map[string]string `json:"headers"`
	CACertificate string            `json:"caCertificate"`

	roots *x509.CertPool
}

// statuses is written as one number or as a list.
type statuses []int

func (s *statuses) UnmarshalJSON(text []byte) error {
	var one int
	if json.Unmarshal(text, &one) == nil {
		*s = statuses{one}
		return nil
	}
	return json.Unmarshal(text, (*[]int)(s))
}

func (s statuses) accept(code int) bool {
	return slices.Contains(s, code) || len(s) == 0 && code/100 == 2
}

func (s statuses) String() string {
	if len(s) == 0 {
		return "2xx"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(s)), "[]"), " ", " or ")
}

// String keeps the address as written where it can, so that a secret in it is
// still recognised and masked.
func (c *httpCheck) String() string {
	if address, err := url.Parse(c.URL); err == nil && address.User != nil {
		return "GET " + address.Redacted()
	}
	return "GET " + c.URL
}

func (c *httpCheck) validate() error {
	address, err := url.Parse(c.URL)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return refuse("an http check needs a url such as \"https://host/path\", not %q", c.URL)
	}
	if i := slices.IndexFunc(c.Status, func(code int) bool { return code < 100 || code > 599 }); i >= 0 {
		return refuse("%d is not an HTTP status", c.Status[i])
	}
	if c.CACertificate != "" {
		c.roots = x509.NewCertPool()
		if text, _ := kube.DecodePEM(c.CACertificate); !c.roots.AppendCertsFromPEM(text) {
			return refuse("the check's caCertificate is not a certificate in PEM or base64 of PEM")
		}
	}
	return nil
}

func (c *httpCheck) try(ctx context.Context, _ *nodes.Request) error {
	response, err := c.get(ctx)
	if failed := new(url.Error); errors.As(err, &failed) {
		return failed.Err
	} else if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if c.Status.accept(response.StatusCode) && c.Body == "" {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, bodyLimit))
	switch {
	case !c.Status.accept(response.StatusCode):
		return errors.New(strings.TrimSuffix(fmt.Sprintf("got %s, want %s: %s", response.Status, c.Status, excerpt(string(body))), ": "))
	case strings.Contains(string(body), c.Body):
		return nil
	case err != nil:
		return fmt.Errorf("reading the body: %w", err)
	}
	return fmt.Errorf("the body lacks %q: %s", c.Body, excerpt(string(body)))
}

// get uses a new connection, so that each attempt resolves and connects afresh.
func (c *httpCheck) get(ctx context.Context) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", kube.Manager)
	for name, value := range c.Headers {
		request.Header.Set(name, value)
	}
	config := &tls.Config{RootCAs: c.roots, MinVersion: tls.VersionTLS12}
	if host := request.Header.Get("Host"); host != "" {
		request.Host, config.ServerName = host, (&url.URL{Host: host}).Hostname()
	}
	client := http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true, ForceAttemptHTTP2: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return client.Do(request)
}

type tcpCheck struct {
	Address string `json:"address"`
}

func (c *tcpCheck) String() string { return "tcp " + c.Address }

func (c *tcpCheck) validate() error {
	if host, port, err := net.SplitHostPort(c.Address); err != nil || host == "" || port == "" {
		return refuse("a tcp check needs an address such as \"host:443\", not %q", c.Address)
	}
	return nil
}

func (c *tcpCheck) try(ctx context.Context, _ *nodes.Request) error {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", c.Address)
	if err != nil {
		return err
	}
	return connection.Close()
}
