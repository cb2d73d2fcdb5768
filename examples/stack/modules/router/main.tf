# Stands for a load balancer in front of every region.
variable "backends" {
  type = map(string)
}

resource "terraform_data" "router" {
  input = var.backends
}

output "backends" {
  value = terraform_data.router.output
}
