// Package providerschema asks a Terraform provider for its schemas, and serves them
// again as a plugin that can do nothing else.
//
// The answers stay the provider's own bytes. Only their top level is looked into,
// to leave out the types that a module does not use.
package providerschema

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/orchestrate/orchestrate/internal/proc"
)

// Schemas are what a provider answers before it is configured.
type Schemas struct {
	// protocol is 5 or 6.
	protocol int
	// answers are by gRPC method.
	answers map[string][]byte
}

// A question is a method of the plugin protocol. byType are the fields of its answer
// that map the name of a type of resource, data source or action to its schema.
type question struct {
	method string
	byType []protowire.Number
}

func questions(protocol int) []question {
	service, schema := fmt.Sprintf("/tfplugin%d.Provider/", protocol), "GetProviderSchema"
	if protocol == 5 {
		schema = "GetSchema"
	}
	return []question{
		{service + schema, []protowire.Number{2, 3, 8, 9, 11}},
		{service + "GetResourceIdentitySchemas", []protowire.Number{1}},
	}
}

// Fetch starts a provider as Terraform does, asks it, and stops it.
func Fetch(ctx context.Context, program, dir string, env []string) (*Schemas, error) {
	cmd := exec.CommandContext(ctx, program)
	// Nearly all that it allocates is needed until it stops.
	env = append([]string{"GOGC=off", "GOMEMLIMIT=1GiB"}, env...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, env, proc.EndsWithUs()
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: plugin.HandshakeConfig{
			MagicCookieKey:   "TF_PLUGIN_MAGIC_COOKIE",
			MagicCookieValue: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		},
		VersionedPlugins: map[int]plugin.PluginSet{5: {}, 6: {}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Cmd:              cmd, SkipHostEnv: true, AutoMTLS: true, Logger: hclog.NewNullLogger(),
	})
	defer client.Kill()
	connected, err := client.Client()
	if err != nil {
		return nil, err
	}
	s := &Schemas{protocol: client.NegotiatedVersion(), answers: map[string][]byte{}}
	for _, q := range questions(s.protocol) {
		// A message without fields keeps all that it is sent as unknown ones.
		var answer emptypb.Empty
		err := connected.(*plugin.GRPCClient).Conn.Invoke(ctx, q.method, &emptypb.Empty{}, &answer, grpc.MaxCallRecvMsgSize(math.MaxInt32))
		if status.Code(err) == codes.Unimplemented {
			continue
		} else if err != nil {
			return nil, err
		}
		s.answers[q.method] = answer.ProtoReflect().GetUnknown()
	}
	return s, nil
}

// Only returns the schemas without the types that are not among names.
func (s *Schemas) Only(names map[string]bool) *Schemas {
	kept := &Schemas{protocol: s.protocol, answers: map[string][]byte{}}
	for _, q := range questions(s.protocol) {
		rest, answered := s.answers[q.method]
		if !answered {
			continue
		}
		answer := []byte{}
		for len(rest) > 0 {
			number, _, size := protowire.ConsumeField(rest) // gRPC has parsed these bytes once.
			if name, ok := keyOf(rest[:size]); !ok || !slices.Contains(q.byType, number) || names[name] {
				answer = append(answer, rest[:size]...)
			}
			rest = rest[size:]
		}
		kept.answers[q.method] = answer
	}
	return kept
}

// keyOf reads a field as one entry of a map, which is a message that begins with its key.
func keyOf(field []byte) (key string, ok bool) {
	for _, isKey := range []bool{false, true} {
		number, kind, size := protowire.ConsumeTag(field)
		if size < 0 || kind != protowire.BytesType || isKey && number != 1 {
			return "", false
		}
		if field, size = protowire.ConsumeBytes(field[size:]); size < 0 {
			return "", false
		}
	}
	return string(field), true
}
