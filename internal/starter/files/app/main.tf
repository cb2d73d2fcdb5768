variable "subnet" {
  type = string
}

variable "replicas" {
  type = number
}

resource "terraform_data" "server" {
  count = var.replicas
  input = cidrhost(var.subnet, 10 + count.index)
}

output "addresses" {
  value = terraform_data.server[*].input
}
