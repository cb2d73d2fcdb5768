//go:build linux

package machine

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"

	"github.com/vishvananda/netlink"
)

// Address is the machine's, at which pods reach a server that the guest starts.
const Address = "10.244.0.1"

// These addresses, like that one, exist only in the machine's network namespace.
const (
	podRange     = "10.244.0.0/24"
	serviceRange = "10.96.0.0/16"
	// apiAddress is that of the "kubernetes" Service: the first of its range.
	apiAddress = "10.96.0.1"
	bridgeName = "pods"
	domain     = "cluster.local"
)

// makeNetwork makes the bridge that joins the node and its pods. There is no
// default route, so nothing can be pulled and nothing can call out.
func makeNetwork() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	_, pods, err := net.ParseCIDR(podRange)
	if err != nil {
		return err
	}
	_, services, err := net.ParseCIDR(serviceRange)
	if err != nil {
		return err
	}
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	bridge.Name = bridgeName
	// Left to itself, a bridge changes its MAC as pods come and go.
	bridge.HardwareAddr = net.HardwareAddr{2, 0, 0, 0, 0, 1}
	if err := netlink.LinkAdd(bridge); err != nil {
		return err
	}
	return errors.Join(
		netlink.LinkSetUp(loopback),
		netlink.AddrAdd(bridge, &netlink.Addr{IPNet: &net.IPNet{IP: net.ParseIP(Address), Mask: pods.Mask}}),
		netlink.LinkSetUp(bridge),
		// A packet for a Service needs some route before kube-proxy's rules see it.
		netlink.RouteAdd(&netlink.Route{LinkIndex: bridge.Index, Dst: services}),
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0),
		os.WriteFile("/proc/sys/net/bridge/bridge-nf-call-iptables", []byte("1"), 0),
	)
}

// Dial connects as a pod in that namespace would to an address such as
// "pod.service:80", by asking the cluster's DNS.
func (*Machine) Dial(ctx context.Context, namespace, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Resolver: &net.Resolver{
		PreferGo: true,
		Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(Address, "53"))
		},
	}}
	name := strings.Join([]string{host, namespace, "svc", domain, ""}, ".")
	return dialer.DialContext(ctx, "tcp4", net.JoinHostPort(name, port))
}
