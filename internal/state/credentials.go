package state

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/orchestrate/orchestrate/nodes"
)

// renewalMargin is how long before they expire that credentials are renewed.
const renewalMargin = 5 * time.Minute

// renewingEarly wraps the SDK's cache, which renews only what has expired. Its own
// ExpiryWindow would hide the true time, which a child program has to be told.
type renewingEarly struct{ source aws.CredentialsProvider }

func (r renewingEarly) Retrieve(ctx context.Context) (aws.Credentials, error) {
	if r.source == nil {
		return aws.Credentials{}, errors.New("there are no AWS credentials")
	}
	cached, err := r.source.Retrieve(ctx)
	cache, renewable := r.source.(*aws.CredentialsCache)
	if err != nil || !renewable || !cached.CanExpire || time.Until(cached.Expires) > renewalMargin {
		return cached, err
	}
	cache.Invalidate()
	return cache.Retrieve(ctx)
}

func (b *bucket) storage(dir string) nodes.Storage {
	options := b.client.Options()
	lease := func(ctx context.Context) (nodes.Lease, error) {
		c, err := options.Credentials.Retrieve(ctx)
		lease := nodes.Lease{ID: c.AccessKeyID, Secret: c.SecretAccessKey, Token: c.SessionToken}
		if c.CanExpire {
			lease.Expires = c.Expires
		}
		return lease, err
	}
	return nodes.Storage{
		Bucket: b.name, Prefix: b.prefix + dir + "/",
		Region: options.Region, Endpoint: aws.ToString(options.BaseEndpoint),
		Encryption: b.encryption.Algorithm, KMSKeyID: b.encryption.KMSKeyID,
		CABundle: b.caBundle, FIPS: options.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled,
		Lease: lease,
		Credentials: func(ctx context.Context) (id, secret, token string, err error) {
			c, err := lease(ctx)
			return c.ID, c.Secret, c.Token, err
		},
	}
}

// profileBundle returns the file of certificates that the user's profile names.
func profileBundle(settings aws.Config) string {
	for _, source := range settings.ConfigSources {
		if profile, ok := source.(config.SharedConfig); ok && profile.CustomCABundle != "" {
			absolute, _ := filepath.Abs(profile.CustomCABundle) // The SDK has just read it.
			return absolute
		}
	}
	return ""
}
