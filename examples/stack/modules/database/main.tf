# Stands for a managed database. Like one, it has no address until it exists.
variable "name" {
  type = string
}

resource "terraform_data" "database" {
  input = var.name
}

output "host" {
  value = "${var.name}-${substr(terraform_data.database.id, 0, 8)}.db.internal"
}

output "port" {
  value = 5432
}
