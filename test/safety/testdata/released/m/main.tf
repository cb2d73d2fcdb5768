variable "keys" { default = ["one"] }
variable "password" { default = "" }

resource "terraform_data" "item" {
  for_each = toset(var.keys)
}

output "id" { value = values(terraform_data.item)[0].id }
