# One resource, which enters itself in a ledger under a random ID, as a cloud would name it.

variable "name" {}
variable "ledger" {}
variable "upstream" {}

resource "terraform_data" "this" {
  input            = "${var.ledger}/${var.name}"
  triggers_replace = var.upstream

  provisioner "local-exec" {
    command = "curl --silent --fail --request PUT ${self.input}/${self.id}"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "curl --silent --fail --request DELETE ${self.input}/${self.id}"
  }
}

output "id" { value = terraform_data.this.id }
