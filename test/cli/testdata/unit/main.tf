# "size" is an output that a plan knows, and "id" one that a new "generation"
# makes unknown, by replacing a resource.
variable "size" {
  type    = number
  default = 1
}
variable "note" {
  type    = string
  default = ""
}
variable "generation" {
  type    = string
  default = "1"
}

resource "terraform_data" "settings" {
  input = { size = var.size, note = var.note }
}
resource "terraform_data" "identity" {
  triggers_replace = var.generation
}

output "size" { value = var.size }
output "note" { value = var.note }
output "id" { value = terraform_data.identity.id }
