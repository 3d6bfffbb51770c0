// `spin` is inlined into `hot`, which takes most of the time. Tests name these lines.
#define MIX(count) for (unsigned i = 0, x = 1, n = count; i < n; i++) { x *= 2654435761u; __asm__ volatile("" : "+r"(x)); }
static inline __attribute__((always_inline)) void spin(unsigned count) {
    MIX(count)
}
__attribute__((noinline)) void hot(void) { volatile unsigned count = 90000000; spin(count); }
__attribute__((noinline)) void warm(void) { volatile unsigned count = 30000000; MIX(count) }
int main(void) {
    hot();
    warm();
    return 0;
}
