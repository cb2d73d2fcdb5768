# Stands for a deployment of the application.
variable "name" {
  type = string
}

variable "image" {
  type = string
}

variable "instances" {
  type = number
}

variable "database_url" {
  type = string
}

resource "terraform_data" "deployment" {
  input = { image = var.image, instances = var.instances, database_url = var.database_url }
}

output "url" {
  value = "https://${var.name}.shop.example"
}

output "settings" {
  value = terraform_data.deployment.output
}
