import java.util.List;
import java.util.Map;
import java.util.function.IntToDoubleFunction;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A small service's mix of work: streams, polymorphic calls, regular expressions, maps and exceptions. */
public class Service {
    static final List<IntToDoubleFunction> AREAS =
        List.of(side -> side * side, side -> Math.PI * side * side, side -> side * side / 2.0);
    static final Pattern WANTED = Pattern.compile("[1-4]\\d*7$");

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static int handle(int request) {
        Map<String, Double> areas = IntStream.range(0, 500).boxed().collect(Collectors.toMap(
            id -> "k" + request * id % 1000, id -> AREAS.get(id % 3).applyAsDouble(id), Double::sum));
        String text = areas.keySet().stream().filter(WANTED.asPredicate()).sorted().collect(Collectors.joining());
        try {
            return Integer.parseInt(text);
        } catch (NumberFormatException notANumber) {
            return fibonacci(20);
        }
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + 4_000_000_000L, sum = 0;
        for (int request = 0; System.nanoTime() < end; request++) {
            sum += handle(request);
        }
        System.out.println(sum);
    }
}
