# Each thing is a file in var.world with a random name, as a cloud would give it.
# Making one twice, or losing track of one, therefore leaves a file too many.

variable "world" {}
variable "name" {}
variable "input" {}

resource "terraform_data" "thing" {}

resource "local_file" "thing" {
  filename = "${var.world}/${var.name}.thing.${terraform_data.thing.id}"
  content  = ""

  provisioner "local-exec" {
    command = "sleep 0.1; while [ -e '${var.world}.hold' ]; do sleep 0.1; done"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "sleep 0.1"
  }
}

resource "terraform_data" "setting" {
  triggers_replace = [local_file.thing.filename, var.input]
}

resource "local_file" "setting" {
  filename = "${var.world}/${var.name}.setting.${terraform_data.setting.id}"
  content  = var.input
}

# Known only after an apply, so that dependents are deferred.
output "value" { value = "${var.input}/${var.name}-${terraform_data.setting.id}" }
