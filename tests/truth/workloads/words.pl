# Counts, sorts and formats the words of a text.
use strict;

open(my $file, '<', $ARGV[0]) or die "$ARGV[0]: $!";
my @lines = <$file>;
for (1 .. 100) {
    my %counts;
    for my $line (@lines) {
        eval {
            die "blank\n" unless $line =~ /\S/;
            $counts{lc $1}++ while $line =~ /(\w+)/g;
        };
    }
    my @ranked = sort { $counts{$b} <=> $counts{$a} or $a cmp $b } keys %counts;
    printf "%-20s%.3f\n", $_, $counts{$_} / @ranked for @ranked[0 .. 49];
}
