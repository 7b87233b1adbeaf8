// SPDX-License-Identifier: GPL-3.0-or-later
// Takes page faults beneath outer > middle > touch once those are compiled, and prints its process
// id. Its main method stays interpreted, and so has a frame pointer in any JVM.
public class Faults {
    static int count;

    static void touch(int size) {
        count += new byte[size].length;
    }

    static void middle(int size) {
        touch(size);
        count++;
    }

    static void outer(int size) {
        middle(size);
        count++;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 1000; i++) outer(0);
        for (int i = 0; i < 10; i++) outer(1 << 20);
        System.out.println(ProcessHandle.current().pid());
    }
}
