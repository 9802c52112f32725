#!/bin/bash
printf 'mailer 3\ndatabase 2\nweb 1\n' | diff -b - /app/errors.txt
echo $(($? == 0)) >/logs/verifier/reward.txt
