package aws

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Call makes one request without the service's SDK, whose EC2 part alone takes
// minutes to compile. moto picks the service by the signature's scope. An action
// with a dot in it belongs to a JSON API.
func (a *Account) Call(ctx context.Context, service, action string, parameters url.Values) ([]byte, error) {
	versions := map[string]string{"ec2": "2016-11-15", "elasticloadbalancing": "2015-12-01", "autoscaling": "2011-01-01", "iam": "2010-05-08"}
	body, contentType := "{}", "application/x-amz-json-1.1"
	if !strings.Contains(action, ".") {
		body = "Action=" + action + "&Version=" + versions[service] + "&" + parameters.Encode()
		contentType = "application/x-www-form-urlencoded"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.endpoint, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/20250101/%s/%s/aws4_request", credential, region, service))
	if strings.Contains(action, ".") {
		request.Header.Set("X-Amz-Target", action)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %.300s", service, action, response.Status, answer)
	}
	return answer, err
}

func filter(name, value string) url.Values {
	return url.Values{"Filter.1.Name": {name}, "Filter.1.Value.1": {value}}
}

// A Machine is a running instance of a kops cluster.
type Machine struct {
	ID   string `xml:"instanceId"`
	Type string `xml:"instanceType"`
	Key  string `xml:"keyName"`
	Zone string `xml:"placement>availabilityZone"`
	Tags []struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	} `xml:"tagSet>item"`
}

// Group returns the name of the machine's instance group.
func (m Machine) Group() string { return m.tag(groupLabel) }

func (m Machine) role() string {
	if m.tag("k8s.io/role/control-plane") != "" {
		return controlPlane
	}
	if m.tag("k8s.io/role/bastion") != "" {
		return "bastion"
	}
	return "node"
}

func (m Machine) tag(key string) string {
	for _, tag := range m.Tags {
		if tag.Key == key {
			return tag.Value
		}
	}
	return ""
}

// Machines returns a cluster's running instances, by group.
func (a *Account) Machines(ctx context.Context, cluster string) ([]Machine, error) {
	answer, err := a.Call(ctx, "ec2", "DescribeInstances", filter("instance-state-name", "running"))
	if err != nil {
		return nil, err
	}
	var result struct {
		Machines []Machine `xml:"reservationSet>item>instancesSet>item"`
	}
	if err := xml.Unmarshal(answer, &result); err != nil {
		return nil, err
	}
	machines := slices.DeleteFunc(result.Machines, func(m Machine) bool { return m.tag("KubernetesCluster") != cluster })
	slices.SortFunc(machines, func(a, b Machine) int { return cmp.Or(cmp.Compare(a.Group(), b.Group()), cmp.Compare(a.ID, b.ID)) })
	return machines, nil
}

// Resources lists, as "kind name", what the account holds of the kinds that kops
// makes. A new account has a default network, so compare two lists.
func (a *Account) Resources(ctx context.Context) ([]string, error) {
	var all []string
	for _, kind := range []struct {
		name, service, action, field string
		parameters                   url.Values
	}{
		{"instance", "ec2", "DescribeInstances", "instanceId", filter("instance-state-name", "running")},
		{"vpc", "ec2", "DescribeVpcs", "vpcId", nil},
		{"subnet", "ec2", "DescribeSubnets", "subnetId", nil},
		{"dhcp-options", "ec2", "DescribeDhcpOptions", "dhcpOptionsId", nil},
		{"gateway", "ec2", "DescribeInternetGateways", "internetGatewayId", nil},
		{"route-table", "ec2", "DescribeRouteTables", "routeTableId", nil},
		{"security-group", "ec2", "DescribeSecurityGroups", "groupId", nil},
		{"volume", "ec2", "DescribeVolumes", "volumeId", nil},
		{"key-pair", "ec2", "DescribeKeyPairs", "keyName", nil},
		{"launch-template", "ec2", "DescribeLaunchTemplates", "launchTemplateName", nil},
		{"scaling-group", "autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroupName", nil},
		{"load-balancer", "elasticloadbalancing", "DescribeLoadBalancers", "LoadBalancerName", nil},
		{"target-group", "elasticloadbalancing", "DescribeTargetGroups", "TargetGroupName", nil},
		{"role", "iam", "ListRoles", "RoleName", nil},
		{"instance-profile", "iam", "ListInstanceProfiles", "InstanceProfileName", nil},
		{"event-rule", "events", "AWSEvents.ListRules", "Name", nil},
		{"queue", "sqs", "AmazonSQS.ListQueues", "QueueUrls", nil},
	} {
		answer, err := a.Call(ctx, kind.service, kind.action, kind.parameters)
		if err != nil {
			return nil, err
		}
		pattern := regexp.MustCompile(`(?:<` + kind.field + `>|"` + kind.field + `": *\[?")([^<"]+)`)
		for _, m := range pattern.FindAllSubmatch(answer, -1) {
			all = append(all, kind.name+" "+string(m[1]))
		}
	}
	buckets, err := a.s3.ListBuckets(ctx, &s3.ListBucketsInput{})
	if err != nil {
		return nil, err
	}
	for _, bucket := range buckets.Buckets {
		all = append(all, "bucket "+*bucket.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(all))), nil
}

// ReadState returns a file of a cluster's area in whichever bucket has it.
func (a *Account) ReadState(ctx context.Context, cluster, name string) ([]byte, error) {
	buckets, err := a.s3.ListBuckets(ctx, &s3.ListBucketsInput{})
	if err != nil {
		return nil, err
	}
	for _, bucket := range buckets.Buckets {
		objects, err := a.s3.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: bucket.Name})
		if err != nil {
			return nil, err
		}
		for _, object := range objects.Contents {
			if !strings.HasSuffix("/"+*object.Key, "/"+cluster+"/"+name) {
				continue
			}
			found, err := a.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: bucket.Name, Key: object.Key})
			if err != nil {
				return nil, err
			}
			content, err := io.ReadAll(found.Body)
			return content, cmp.Or(err, found.Body.Close())
		}
	}
	return nil, fmt.Errorf("no bucket has %s/%s", cluster, name)
}
