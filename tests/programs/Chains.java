// SPDX-License-Identifier: GPL-3.0-or-later
// Spins beneath outer > middle > spin, and prints its process id. Given an argument, it spins
// until its input ends.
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

    static volatile boolean hasInput;

    static void readInput() {
        new java.util.Scanner(System.in).hasNext();
        hasInput = false;
    }

    public static void main(String[] arguments) {
        hasInput = arguments.length > 0;
        if (hasInput) new Thread(Chains::readInput).start();
        while (hasInput || arguments.length == 0 && count < 200_000_000) outer();
        System.out.println(ProcessHandle.current().pid());
    }
}
