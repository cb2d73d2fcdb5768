variable "cidr" {
  type = string
}

# terraform_data stands in for a real resource. It needs no provider or account.
resource "terraform_data" "network" {
  input = var.cidr
}

output "subnet" {
  value = cidrsubnet(var.cidr, 8, 1)
}
