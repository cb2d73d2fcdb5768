package secret

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/orchestrate/orchestrate/graph"
)

// An awsGetter asks one service for a secret.
type awsGetter func(context.Context, aws.Config, graph.AWSSecret) (string, error)

func (r *Reader) fromAWS(ctx context.Context, service string, s graph.AWSSecret, get awsGetter) (string, error) {
	key := s.Key
	s.Key = nil
	text, err := r.document(ctx, []any{service, s}, func(ctx context.Context) (string, error) {
		parsed, _ := arn.Parse(s.Name) // A plain name has no region.
		settings, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}),
			config.WithRegion(cmp.Or(s.Region, parsed.Region)), config.WithSharedConfigProfile(s.Profile))
		switch {
		case err != nil:
			return "", err
		case settings.Region == "":
			return "", errors.New("no AWS region is set; give the secret a `region`, or set AWS_REGION")
		}
		text, err := get(ctx, settings, s)
		if refused, ok := errors.AsType[smithy.APIError](err); ok {
			err = refused
		}
		if err != nil {
			return "", fmt.Errorf("reading %s from %s in %s: %w", s.Name, service, settings.Region, err)
		}
		return text, nil
	})
	return pick(text, key, err)
}

func secretValue(ctx context.Context, settings aws.Config, s graph.AWSSecret) (string, error) {
	in := &secretsmanager.GetSecretValueInput{SecretId: &s.Name}
	if s.VersionStage != "" {
		in.VersionStage = &s.VersionStage
	}
	out, err := secretsmanager.NewFromConfig(settings).GetSecretValue(ctx, in)
	if err != nil {
		return "", err
	}
	return cmp.Or(aws.ToString(out.SecretString), string(out.SecretBinary)), nil
}

func parameterValue(ctx context.Context, settings aws.Config, s graph.AWSSecret) (string, error) {
	out, err := ssm.NewFromConfig(settings).GetParameter(ctx, &ssm.GetParameterInput{Name: &s.Name, WithDecryption: aws.Bool(true)})
	if err != nil || out.Parameter == nil {
		return "", err
	}
	return aws.ToString(out.Parameter.Value), nil
}
