package leasehold.interop;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;

/** The fields of one line, taken from left to right. Times are in milliseconds. */
final class Request {
    private final Deque<String> fields;

    Request(String line) {
        fields = new ArrayDeque<>(List.of(line.split("\t")));
    }

    boolean hasMore() {
        return !fields.isEmpty();
    }

    String text() {
        return fields.removeFirst();
    }

    int count() {
        return Integer.parseInt(text());
    }

    long millis() {
        return Long.parseLong(text());
    }

    Duration duration() {
        return Duration.ofMillis(millis());
    }

    /** An optional last field. Redisson takes -1 for "no lease". */
    long lease() {
        return hasMore() ? millis() : -1;
    }

    List<String> rest() {
        return List.copyOf(fields);
    }

    static IllegalArgumentException unknown(String word) {
        return new IllegalArgumentException("unknown word: " + word);
    }
}
