variable "name" {
  type = string
}

# Like a cloud resource, this gets its id only when it is created.
resource "terraform_data" "visitor" {
  input = var.name
}

output "name" {
  value = var.name
}

output "badge" {
  value = substr(terraform_data.visitor.id, 0, 8)
}
