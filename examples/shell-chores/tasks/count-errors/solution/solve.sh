#!/bin/bash
cut -d ' ' -f 2,3 /app/service.txt | grep '^ERROR ' | sort | uniq -c | sort -rn |
  while read -r count _ component; do echo "$component $count"; done >/app/errors.txt
