# Each thing is a file in var.world with a random name, as a cloud would give it.
# Making one twice, or losing track of one, therefore leaves a file too many.

variable "world" {}
variable "name" {}
variable "input" {}

resource "terraform_data" "thing" {
  input = "${var.world}/${var.name}.thing"

  provisioner "local-exec" {
    command = "touch '${self.input}.${self.id}' && sleep 0.1"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "rm '${self.input}.${self.id}' && sleep 0.1"
  }
}

resource "terraform_data" "setting" {
  input            = "${var.world}/${var.name}.setting"
  triggers_replace = [terraform_data.thing.id, var.input]

  provisioner "local-exec" {
    command = "printf %s '${var.input}' >'${self.input}.${self.id}'"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "rm '${self.input}.${self.id}'"
  }
}

# Known only after an apply, so that dependents are deferred.
output "value" { value = "${var.input}/${var.name}-${terraform_data.setting.id}" }
