// SPDX-License-Identifier: GPL-3.0-or-later
// Keeps the JDK's own libraries busy for three seconds. Run as a source file, it runs javac first.
import java.math.BigInteger;
import java.util.*;
import java.util.regex.Pattern;
import java.util.stream.*;

public class Mixed {
    static final Pattern PAIR = Pattern.compile("(\\w+)=(\\d+)");

    static long round(Random random) {
        List<String> lines = IntStream.range(0, 5000)
            .mapToObj(i -> String.format("key%d=%d", random.nextInt(500), i))
            .sorted()
            .collect(Collectors.toList());
        Map<String, BigInteger> products = new TreeMap<>();
        for (String line : lines) {
            var match = PAIR.matcher(line);
            if (match.matches())
                products.merge(match.group(1), new BigInteger(match.group(2)), BigInteger::multiply);
        }
        return products.toString().hashCode();
    }

    public static void main(String[] arguments) {
        Random random = new Random(1);
        long sum = 0, end = System.nanoTime() + 2_500_000_000L;
        while (System.nanoTime() < end) sum += round(random);
        System.out.println(sum);
    }
}
