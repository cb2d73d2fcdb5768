terraform {
  required_providers {
    random = {
      source = "hashicorp/random"
    }
  }
}

variable "rotation" {
  description = "Change it to get a new password."
  type        = number
}

resource "random_password" "database" {
  length  = 32
  special = false
  keepers = { rotation = var.rotation }
}

output "value" {
  value     = random_password.database.result
  sensitive = true
}
