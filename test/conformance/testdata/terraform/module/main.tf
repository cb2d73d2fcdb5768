# Each thing is a file in var.world with a random ending, as a cloud would name it.
# Making one twice, or losing track of one, therefore leaves a file too many.

terraform {
  backend "http" {
    retry_max = 0
  }
}

variable "world" {}
variable "things" { type = map(string) }

resource "terraform_data" "thing" {
  for_each         = var.things
  input            = "${var.world}/${each.key}"
  triggers_replace = each.value

  provisioner "local-exec" {
    command = "printf %s '${each.value}' >'${self.input}.${self.id}'"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "rm '${self.input}.${self.id}'"
  }
}

output "id" { value = terraform_data.thing["setting"].id }
