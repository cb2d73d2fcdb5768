# A stand-in for a network, which needs no provider and no account.

variable "cidr" {
  type = string
}

resource "terraform_data" "vpc" {
  input = var.cidr
}

output "id" {
  value = "vpc-${substr(terraform_data.vpc.id, 0, 8)}"
}

output "subnet" {
  value = cidrsubnet(terraform_data.vpc.output, 8, 1)
}
