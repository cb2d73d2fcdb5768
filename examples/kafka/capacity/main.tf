variable "gib_per_day" {
  description = "What one broker takes in, replicas included."
  type        = number
}

variable "retention_days" {
  description = "How long messages are kept."
  type        = number
}

# Stands where a real module would reserve storage. It needs no provider.
resource "terraform_data" "disk" {
  # A quarter more than is retained, in steps of 10 GiB.
  input = ceil(var.gib_per_day * var.retention_days * 1.25 / 10) * 10
}

output "disk_size" {
  value = "${terraform_data.disk.output}Gi"
}

output "retention_hours" {
  value = var.retention_days * 24
}
