package providerschema

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// A Server answers for schemas on loopback, and refuses every other call. So it is
// never sent a configuration, and holds nothing that is not public.
type Server struct {
	// Handshake is the line that a plugin prints to say where it listens.
	Handshake string
	server    *grpc.Server
}

// Serve starts a server. It calls done when Terraform asks the plugin to exit.
func (s *Schemas) Serve(done func()) (*Server, error) {
	certificate, err := selfSigned()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	handle := func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		if method == "/plugin.GRPCController/Shutdown" {
			done()
		}
		answer, known := s.answers[method]
		if !known {
			return status.Error(codes.Unimplemented, "only schemas are served here")
		}
		var message emptypb.Empty
		message.ProtoReflect().SetUnknown(answer)
		return stream.SendMsg(&message)
	}
	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&certificate)), grpc.UnknownServiceHandler(handle))
	go func() { _ = server.Serve(listener) }() // Terraform reports a plugin that does not answer.
	encoded := base64.RawStdEncoding.EncodeToString(certificate.Certificate[0])
	return &Server{Handshake: fmt.Sprintf("1|%d|tcp|%s|grpc|%s", s.protocol, listener.Addr(), encoded), server: server}, nil
}

// Close stops the server.
func (s *Server) Close() { s.server.Stop() }

// selfSigned returns a certificate for Terraform to trust because the handshake has it.
func selfSigned() (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		DNSNames: []string{"localhost"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, err
}
