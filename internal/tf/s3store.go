package tf

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
	"github.com/orchestrate/orchestrate/nodes"
)

const (
	storeProfile  = "orchestrate-state"
	awsConfigFile = "aws-config"
	// longestLoan is the most time for which the backend is told to use credentials.
	// It is lent none that last less than shortestLoan.
	longestLoan, shortestLoan = time.Minute, 10 * time.Second
	// directReadLimit bounds a read that the tool can repeat.
	directReadLimit = 20 * time.Second
)

// s3StoreSettings configure the S3 backend for the environment's state store.
// They leave nothing to AWS_* variables, which the node may set for its providers.
// The credentials are in a profile, so they are in no plan file, and new ones need
// no init.
func s3StoreSettings(m *Module, c *workingCopy, env map[string]string) map[string]any {
	store := m.Request.Storage
	settings := map[string]any{
		"bucket": store.Bucket, "key": store.Prefix + stateName, "region": store.Region, "use_lockfile": true,
		"profile":                     storeProfile,
		"shared_config_files":         []string{privateFromModule(c, awsConfigFile)},
		"shared_credentials_files":    []string{os.DevNull},
		"skip_credentials_validation": true, "skip_requesting_account_id": true,
		"skip_metadata_api_check": true, "skip_region_validation": true,
		// Its delays double from 30 ms, so this many outlast an outage of a minute.
		"max_retries": 12,
	}
	if store.Encryption != "" {
		settings["encrypt"] = true
	}
	if store.Encryption == "aws:kms" {
		// The backend asks for KMS only if it is given a key. This one is S3's default.
		settings["kms_key_id"] = cmp.Or(store.KMSKeyID, "alias/aws/s3")
	}
	if m.workspace() != defaultWorkspace {
		// The backend joins these as PREFIX/WORKSPACE/KEY.
		settings["key"], settings["workspace_key_prefix"] = stateName, store.Prefix+"workspaces"
	}
	if store.Endpoint != "" {
		settings["endpoints"] = map[string]string{"s3": store.Endpoint}
		settings["use_path_style"], settings["skip_s3_checksum"] = true, true
	} else if setsEndpoint(env) {
		parameters := s3.EndpointParameters{Region: &store.Region}
		endpoint, err := s3.NewDefaultEndpointResolverV2().ResolveEndpoint(context.Background(), parameters)
		if err == nil { // Otherwise the region is malformed, and the backend says so.
			settings["endpoints"] = map[string]string{"s3": endpoint.URI.String()}
		}
	}
	return settings
}

// privateFromModule names a private file by a relative path. That holds in a plan
// file on another machine, and brings none of the user's names to a shell.
func privateFromModule(c *workingCopy, name string) string {
	relative, _ := filepath.Rel(c.dir, c.private(name)) // Both are below c.top.
	return relative
}

func setsEndpoint(env map[string]string) bool {
	for name := range env {
		if strings.HasPrefix(name, "AWS_ENDPOINT_URL") || name == "AWS_S3_ENDPOINT" {
			return true
		}
	}
	return false
}

// readS3Store gets the state with one request, where the tool would need init.
func readS3Store(ctx context.Context, m *Module) (*State, error) {
	ctx, cancel := context.WithTimeout(ctx, directReadLimit)
	defer cancel()
	store := m.Request.Storage
	options := s3.Options{
		Region: store.Region, RetryMaxAttempts: 1,
		Credentials: aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			id, secret, token, err := store.Credentials(ctx)
			return aws.Credentials{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token}, err
		}),
		DisableLogOutputChecksumValidationSkipped: true,
	}
	if store.Endpoint != "" {
		options.BaseEndpoint, options.UsePathStyle = &store.Endpoint, true
	}
	key := store.Prefix + nameInStore(m)
	object, err := s3.New(options).GetObject(ctx, &s3.GetObjectInput{Bucket: &store.Bucket, Key: &key})
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Body.Close() }()
	text, err := io.ReadAll(object.Body)
	if err != nil {
		return nil, err
	}
	return parseState(text)
}

// lendCredentials keeps the store's credentials in a file until the copy is closed.
// The backend reads the file again long before they expire, so an apply can outlast
// them, and it keeps the last ones if we die.
func lendCredentials(ctx context.Context, store nodes.Storage, c *workingCopy) error {
	const name = "aws-credentials.json"
	profile := fmt.Appendf(nil, "[profile %s]\ncredential_process = cat %s\n", storeProfile, privateFromModule(c, name))
	if store.CABundle != "" {
		profile = fmt.Appendf(profile, "ca_bundle = %s\n", store.CABundle)
	}
	if store.FIPS {
		profile = append(profile, "use_fips_endpoint = true\n"...)
	}
	if _, err := c.writePrivate(awsConfigFile, profile); err != nil {
		return err
	}
	loan, err := writeCredentials(ctx, store, c.private(name))
	if err != nil {
		return fmt.Errorf("getting credentials for the state store: %w", err)
	}
	// An interrupted apply still has to store its state.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	c.onClose(func() { stop(); <-stopped })
	go func() {
		defer close(stopped)
		for await.Sleep(ctx, loan/2) {
			loan, _ = writeCredentials(ctx, store, c.private(name)) // The old ones may still work.
		}
	}()
	return nil
}

// writeCredentials lends them for at most half the time that they have left. After
// an error, the loan is the time until the next try should be over.
func writeCredentials(ctx context.Context, store nodes.Storage, name string) (loan time.Duration, err error) {
	c, err := leaseOf(ctx, store)
	if loan = longestLoan; !c.Expires.IsZero() {
		loan = min(loan, time.Until(c.Expires)/2)
	}
	if err == nil && loan < shortestLoan/2 {
		err = fmt.Errorf("they expire at %s, and their source gives no newer ones; log in again", c.Expires.Format(time.RFC3339))
	}
	if err != nil {
		return shortestLoan / 2, err
	}
	return loan, localfs.Replace(name, []byte(data.Text(map[string]any{
		"Version": 1, "AccessKeyId": c.ID, "SecretAccessKey": c.Secret, "SessionToken": c.Token,
		"Expiration": time.Now().Add(loan).UTC().Format(time.RFC3339),
	})))
}

// leaseOf serves a program that embeds the driver, too, and gives only Credentials.
func leaseOf(ctx context.Context, store nodes.Storage) (c nodes.Lease, err error) {
	if store.Lease != nil {
		return store.Lease(ctx)
	}
	c.ID, c.Secret, c.Token, err = store.Credentials(ctx)
	return c, err
}
