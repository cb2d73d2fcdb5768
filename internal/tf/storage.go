package tf

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/orchestrate/orchestrate/internal/await"
	"github.com/orchestrate/orchestrate/internal/data"
	"github.com/orchestrate/orchestrate/internal/localfs"
)

const (
	storageProfile     = "orchestrate-state"
	credentialInterval = time.Minute
)

// storageAddress names the state in the node's storage, for a message.
func (s *session) storageAddress() string {
	if s.place.file != "" {
		return s.place.file
	}
	store := s.module.Request.Storage
	return "s3://" + store.Bucket + "/" + store.Prefix + s.module.storageName()
}

// storageSettings configure the S3 backend for the node's storage. They leave
// nothing to AWS_* variables, which the node may set for its providers. The
// credentials are in a profile, so they are in no plan file, and new ones need
// no init.
func (s *session) storageSettings() map[string]any {
	store := s.module.Request.Storage
	settings := map[string]any{
		"bucket": store.Bucket, "key": store.Prefix + stateFile, "region": store.Region, "use_lockfile": true,
		"profile":                     storageProfile,
		"shared_config_files":         []string{s.private("aws-config")},
		"shared_credentials_files":    []string{os.DevNull},
		"skip_credentials_validation": true, "skip_requesting_account_id": true,
		"skip_metadata_api_check": true, "skip_region_validation": true,
	}
	if s.module.workspace() != defaultWorkspace {
		// The backend joins these as PREFIX/WORKSPACE/KEY.
		settings["key"], settings["workspace_key_prefix"] = stateFile, store.Prefix+"workspaces"
	}
	if store.Endpoint != "" {
		settings["endpoints"] = map[string]string{"s3": store.Endpoint}
		settings["use_path_style"], settings["skip_s3_checksum"] = true, true
	} else if s.setsEndpoint() {
		endpoint, err := s3.NewDefaultEndpointResolverV2().ResolveEndpoint(context.Background(), s3.EndpointParameters{Region: &store.Region})
		if err == nil { // Otherwise the region is malformed, and the backend says so.
			settings["endpoints"] = map[string]string{"s3": endpoint.URI.String()}
		}
	}
	return settings
}

func (s *session) setsEndpoint() bool {
	for name := range s.env {
		if strings.HasPrefix(name, "AWS_ENDPOINT_URL") || name == "AWS_S3_ENDPOINT" {
			return true
		}
	}
	return false
}

// lendCredentials keeps the store's credentials in a file for the length of the
// session. The backend reads the file again each minute, so an apply can outlast
// them, and it keeps the last ones if we die.
func (s *session) lendCredentials(ctx context.Context) error {
	name := s.private("aws-credentials.json")
	// The path is relative, so that none of the user's names reaches a shell.
	relative, err := filepath.Rel(s.dir, name)
	if err != nil {
		return err
	}
	profile := fmt.Sprintf("[profile %s]\ncredential_process = cat %s\n", storageProfile, relative)
	if _, err := s.writePrivate("aws-config", []byte(profile)); err != nil {
		return err
	}
	if err := s.writeCredentials(ctx, name); err != nil {
		return fmt.Errorf("getting credentials for the state store: %w", err)
	}
	// An interrupted apply still has to store its state.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	s.cleanups = append(s.cleanups, func() { stop(); <-stopped })
	go func() {
		defer close(stopped)
		for await.Sleep(ctx, credentialInterval) {
			_ = s.writeCredentials(ctx, name) // The old ones may still work.
		}
	}()
	return nil
}

func (s *session) writeCredentials(ctx context.Context, name string) error {
	id, secret, token, err := s.module.Request.Storage.Credentials(ctx)
	if err != nil {
		return err
	}
	return localfs.Replace(name, []byte(data.Text(map[string]any{
		"Version": 1, "AccessKeyId": id, "SecretAccessKey": secret, "SessionToken": token,
		"Expiration": time.Now().Add(credentialInterval).UTC().Format(time.RFC3339),
	})))
}

// protectFile readies a local state for a write. The tool keeps the mode of a
// file that exists, and would make a new one readable by all.
func (s *session) protectFile() error {
	if s.place.file == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(s.place.file), 0o700); err != nil {
		return err
	}
	names := []string{s.place.file}
	if info, err := os.Stat(s.place.file); err == nil && info.Size() > 0 {
		names = append(names, s.place.file+".backup")
	}
	for _, name := range names {
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		if err := f.Close(); err != nil {
			return err
		}
	}
	return nil
}
