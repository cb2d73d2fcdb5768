"""Serve moto on loopback, corrected where kops and Terraform notice that it is not AWS.

Usage: server.py PORT_FILE BALANCER_URL

The port that the system chose is written to PORT_FILE. A POST to BALANCER_URL, with a
cluster's name as the body, answers with the address of that cluster's load balancer.
"""

import logging
import os
import sys
import threading
import urllib.request
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from moto.autoscaling import models as autoscaling
from moto.autoscaling.exceptions import ValidationError
from moto.core.responses import ActionResult
from moto.ec2.exceptions import DependencyViolationError
from moto.ec2.models import dhcp_options, instances, launch_templates, subnets
from moto.ec2.responses import dhcp_options as dhcp_api
from moto.ec2.responses import key_pairs as key_api
from moto.ec2.responses import reserved_instances as offering_api
from moto.ec2.responses import subnets as subnet_api
from moto.ec2.utils import parse_user_data
from moto.elbv2 import models as elbv2
from moto.moto_server.werkzeug_app import (
    DomainDispatcherApplication,
    create_backend_app,
)
from werkzeug.serving import make_server

Method = Callable[..., Any]


def corrects(owner: type, name: str) -> Callable[[Method], Method]:
    """Replace a method with a function that takes moto's own as its first argument."""

    def install(correction: Method) -> Method:
        stock = getattr(owner, name)

        def method(*args: Any, **kwargs: Any) -> Any:
            return correction(stock, *args, **kwargs)

        setattr(owner, name, method)
        return correction

    return install


@corrects(autoscaling.AutoScalingBackend, "describe_warm_pool")
def missing_group_is_a_client_error(
    stock: Method, backend: Any, group_name: str
) -> Any:
    """kops retries moto's HTTP 500 for minutes, where AWS says that there is no group."""
    if group_name not in backend.autoscaling_groups:
        raise ValidationError(f"AutoScalingGroup name not found - {group_name}")
    return stock(backend, group_name)


@corrects(offering_api.ReservedInstances, "describe_reserved_instances_offerings")
def every_machine_type_is_on_offer(_stock: Method, request: Any) -> ActionResult:
    """kops asks this to choose a default machine type, and moto offers none of them."""
    machine_type = request._get_param("InstanceType")
    offerings = [
        {"InstanceType": machine_type, "AvailabilityZone": zone.name}
        for zone in request.ec2_backend.describe_availability_zones()
    ]
    return ActionResult({"ReservedInstancesOfferings": offerings})


@corrects(autoscaling.InstanceState, "__init__")
def instance_keeps_its_template_version(
    stock: Method, member: Any, *args: Any, **kwargs: Any
) -> None:
    """kops finds what to roll by the template version that an instance started from."""
    stock(member, *args, **kwargs)
    group = member.auto_scaling_group
    template = group.ec2_launch_template
    member.started_from = None
    if template is not None:
        version = template.get_version(group.launch_template_version)
        member.instance.key_name = version.data.get("KeyName")
        member.started_from = {
            "LaunchTemplateId": template.id,
            "LaunchTemplateName": template.name,
            "Version": str(version.number),
        }


autoscaling.InstanceState.launch_template = property(  # type: ignore[assignment,method-assign]
    lambda member: member.started_from
)


@corrects(autoscaling.AutoScalingBackend, "delete_auto_scaling_group")
def group_outlives_its_target_groups(
    stock: Method, backend: Any, group_name: str
) -> None:
    """kops deletes both at once, and moto trips over a target group that went first."""
    group = backend.autoscaling_groups.get(group_name)
    if group is not None:
        group.target_group_arns = []
    stock(backend, group_name)


@corrects(autoscaling.LifecycleHook, "__init__")
def hook_has_no_invented_target(
    stock: Method, hook: Any, *args: Any, **kwargs: Any
) -> None:
    """Terraform would plan to remove moto's sample role and queue on every run."""
    stock(hook, *args, **kwargs)
    hook.role_arn = None
    hook.notification_target_arn = None


@corrects(launch_templates.LaunchTemplate, "create_version")
def template_version_is_usable(
    stock: Method, template: Any, data: dict[str, Any], description: str
) -> Any:
    """Later versions need their user data decoded, and none holds the template's tags."""
    if type(data.get("UserData")) is str:
        data["UserData"] = parse_user_data(data["UserData"])
    if tags := data.get("TagSpecifications"):
        data["TagSpecifications"] = [
            tag for tag in tags if tag["ResourceType"] != "launch-template"
        ]
    return stock(template, data, description)


@corrects(instances.Instance, "add_block_device")
def template_volume_replaces_the_default(
    stock: Method, instance: Any, size: int, device_path: str, *args: Any, **kwargs: Any
) -> None:
    """moto attaches both under one name, and loses the first for good."""
    if device_path in instance.block_device_mapping:
        volume = instance.block_device_mapping[device_path].volume_id
        instance.ec2_backend.detach_volume(volume, instance.id, device_path)
        instance.ec2_backend.delete_volume(volume)
    stock(instance, size, device_path, *args, **kwargs)


@corrects(key_api.KeyPairs, "delete_key_pair")
def key_pair_is_deleted_by_id(stock: Method, request: Any) -> Any:
    """kops gives the id, which moto ignores while reporting success."""
    for pair in list(request.ec2_backend.key_pairs.values()):
        if pair.id == request._get_param("KeyPairId"):
            request.ec2_backend.delete_key_pair(pair.key_name)
    return stock(request)


@corrects(subnets.Subnet, "__init__")
def subnet_has_naming_options(
    stock: Method, subnet: Any, *args: Any, **kwargs: Any
) -> None:
    """kops panics on a subnet without them."""
    stock(subnet, *args, **kwargs)
    subnet.private_dns_name_options_on_launch = {
        "HostnameType": "ip-name",
        "EnableResourceNameDnsARecord": False,
        "EnableResourceNameDnsAAAARecord": False,
    }


@corrects(subnet_api.Subnets, "modify_subnet_attribute")
def subnet_naming_options_change(stock: Method, request: Any) -> Any:
    """Otherwise they would show as a change in every preview."""
    subnet = request.ec2_backend.get_subnet(request._get_param("SubnetId"))
    options = subnet.private_dns_name_options_on_launch
    for option in options:
        parameter = f"{option}OnLaunch.Value"
        if option == "HostnameType":
            parameter = "PrivateDnsHostnameTypeOnLaunch"
        options[option] = request._get_param(parameter, options[option])
    return stock(request)


@corrects(subnets.SubnetBackend, "delete_subnet")
def subnet_takes_its_routes_along(stock: Method, backend: Any, subnet_id: str) -> Any:
    """An association left behind keeps the route table, and so the VPC, alive."""
    deleted = stock(backend, subnet_id)
    for table in backend.route_tables.values():
        for association, member in list(table.associations.items()):
            if member == subnet_id:
                del table.associations[association]
    return deleted


@corrects(subnets.SubnetBackend, "delete_subnet")
def balancer_holds_its_subnets(stock: Method, backend: Any, subnet_id: str) -> Any:
    """AWS refuses while a load balancer has a network interface there."""
    balancers = elbv2.elbv2_backends[backend.account_id][backend.region_name]
    for balancer in balancers.load_balancers.values():
        if any(subnet.id == subnet_id for subnet in balancer.subnets):
            raise DependencyViolationError(f"The subnet '{subnet_id}' has dependencies")
    return stock(backend, subnet_id)


@corrects(dhcp_api.DHCPOptions, "create_dhcp_options")
def dhcp_options_keep_their_tags(stock: Method, request: Any) -> Any:
    """Terraform would show the missing tags as drift in a cluster's second plan."""
    answer = stock(request)
    newest = list(request.ec2_backend.dhcp_options_sets.values())[-1]
    newest.add_tags(request._parse_tag_specification().get("dhcp-options", {}))
    return answer


@corrects(dhcp_options.DHCPOptionsSetBackend, "delete_dhcp_options_set")
def dhcp_options_may_be_gone(stock: Method, backend: Any, options_id: str) -> None:
    """moto deletes them with the VPC, then gives an error code that kops does not know."""
    if options_id in backend.dhcp_options_sets:
        stock(backend, options_id)


@corrects(elbv2.ELBv2Backend, "create_target_group")
def target_group_name_may_repeat_a_hyphen(
    stock: Method, backend: Any, name: str, **kwargs: Any
) -> Any:
    """kops makes such names by shortening others, and AWS documents no rule against them."""
    group = stock(backend, name.replace("--", "-0"), **kwargs)
    group.name = name
    return group


@corrects(elbv2.ELBv2Backend, "create_load_balancer")
def balancer_is_on_loopback(
    stock: Method, backend: Any, *args: Any, **kwargs: Any
) -> Any:
    """moto's name for it is under amazonaws.com, where clients would then connect."""
    balancer = stock(backend, *args, **kwargs)
    tags = backend.tagging_service.get_tag_dict_for_resource(balancer.arn)
    cluster = tags.get("KubernetesCluster", "").encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(sys.argv[2], data=cluster) as answer:
        balancer.dns_name = answer.read().decode()
    # Terraform would wait half a minute more for each look at a provisioning one.
    balancer.state = "active"
    return balancer


def main() -> None:
    """Serve one request at a time, because moto's models have no locks."""
    moto = DomainDispatcherApplication(create_backend_app)
    turn = threading.Lock()

    def application(environ: Any, start_response: Any) -> Iterable[bytes]:
        with turn:
            return list(moto(environ, start_response))

    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    os.environ["MOTO_PORT"] = str(server.port)
    Path(sys.argv[1]).write_text(f"{server.port}\n")
    server.serve_forever()


if __name__ == "__main__":
    main()
