package leasehold.bench;

/** One {@code run} line. Its setting is {@code sync} or {@code async}, a slash, and the number of Netty threads. */
record Job(String kind, int tasks, boolean nameEach, String name, String counter, long millis,
           boolean async, int nettyThreads) {

    static Job parse(String[] words) {
        String[] setting = words[7].split("/");
        return new Job(words[1], Integer.parseInt(words[2]), words[3].equals("each"), words[4],
            words[5].equals("-") ? null : words[5], Long.parseLong(words[6]),
            setting[0].equals("async"), Integer.parseInt(setting[1]));
    }

    String nameFor(int task) {
        return nameEach ? name + ":" + task : name;
    }
}
