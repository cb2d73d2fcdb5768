terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "region" {
  type = string
}

variable "cidr" {
  type = string
}

provider "aws" {
  region = var.region
}

resource "aws_vpc" "main" {
  cidr_block           = var.cidr
  enable_dns_hostnames = true

  # kops tags the networks that it shares.
  lifecycle {
    ignore_changes = [tags]
  }
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id

  lifecycle {
    ignore_changes = [tags]
  }
}

resource "aws_s3_bucket" "state" {
  bucket_prefix = "kops-state-"
}

output "vpc_id" {
  # Through the gateway, which kops expects to find in a shared VPC.
  value = aws_internet_gateway.main.vpc_id
}

output "state_bucket" {
  value = aws_s3_bucket.state.bucket
}
