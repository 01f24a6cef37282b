import java.util.stream.LongStream;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** Adds up the squares of 1 to 100,000, through a shuffle. */
public class SumOfSquares {
  public static void main(String[] args) {
    try (JavaSparkContext spark = new JavaSparkContext()) {
      long sum = spark.parallelize(LongStream.rangeClosed(1, 100_000).boxed().toList(), 4)
          .mapToPair(n -> new Tuple2<>(n % 4, n * n))
          .reduceByKey(Long::sum, 4)
          .map(SumOfSquares::holdFirstAttempt)
          .reduce(Long::sum);
      System.out.println("sum of squares: " + sum);
    }
  }

  /** Keeps one task from ending, so that the job cannot succeed unless its executor is lost and the task runs again. */
  private static long holdFirstAttempt(Tuple2<Long, Long> part) throws InterruptedException {
    TaskContext task = TaskContext.get();
    if (task.partitionId() == 0 && task.attemptNumber() == 0 && task.stageAttemptNumber() == 0) {
      System.out.println("holding a task");
      Thread.sleep(Long.MAX_VALUE);
    }
    return part._2();
  }
}
