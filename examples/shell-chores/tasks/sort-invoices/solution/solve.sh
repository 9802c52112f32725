#!/bin/bash
for invoice in /app/inbox/*; do
  year=$(head -n 1 "$invoice" | cut -c 7-10)
  mkdir -p "/app/archive/$year"
  mv "$invoice" "/app/archive/$year/"
done
