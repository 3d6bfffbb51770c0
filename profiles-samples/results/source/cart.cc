#include <benchmark/benchmark.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>

static void Browse(benchmark::State& state) {
  for (auto _ : state) usleep(10000);
  state.counters["cache_misses"] = 40;
}

static void Cart(benchmark::State& state) {
  const std::string build = std::getenv("BUILD");
  if (build == "fails") state.SkipWithError("the cart is empty");
  if (build == "killed") std::raise(SIGKILL);
  for (auto _ : state) usleep(build == "slow" ? 30000 : 10000);
}

BENCHMARK(Browse)->Iterations(5)->Repetitions(5);
BENCHMARK(Cart)->Iterations(5)->Repetitions(5);
BENCHMARK_MAIN();
