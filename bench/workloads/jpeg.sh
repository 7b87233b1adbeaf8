#!/bin/sh
# Needs picture.ppm from make_media.py.
for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do
    cjpeg -quality 90 -outfile picture.jpg picture.ppm
    djpeg -outfile /dev/null picture.jpg
done
