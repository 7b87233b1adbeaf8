// SPDX-License-Identifier: GPL-3.0-or-later
// Spins beneath outer > middle > spin, and prints its process id.
public class Chains {
    static volatile long count;

    static void spin() {
        for (int i = 0; i < 2000; i++) count++;
    }

    static void middle() {
        spin();
        count++;
    }

    static void outer() {
        middle();
        count++;
    }

    public static void main(String[] arguments) {
        while (count < 200_000_000) outer();
        System.out.println(ProcessHandle.current().pid());
    }
}
