variable "to" {
  type = string
}

resource "terraform_data" "greeting" {
  input = "Hello, ${var.to}!"
}

output "message" {
  value = terraform_data.greeting.output
}
