# A stand-in for real infrastructure, which notes what is done to it in $WORK/ledger.

variable "name" {}
variable "input" { default = "" }

# Changing it destroys the thing and makes another.
variable "generation" { default = 1 }

resource "terraform_data" "thing" {
  input            = var.name
  triggers_replace = var.generation

  provisioner "local-exec" {
    command = "sh ${path.module}/act.sh create ${self.input}"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "sh ${path.module}/act.sh destroy ${self.input}"
  }
}

resource "terraform_data" "setting" {
  input = var.input
}

output "id" { value = terraform_data.thing.id }
output "value" { value = "${terraform_data.setting.output}/${terraform_data.thing.output}" }
