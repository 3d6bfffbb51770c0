#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RETRIES 0
#define CHECKS (1 + RETRIES)

int MUTANT;
unsigned long step(const char *text, unsigned long length);

static unsigned long process(const char *text, unsigned long length)
{
    unsigned long result = 0;
    for (int check = 0; check < CHECKS; check++)
        result = step(text, length);
    return result;
}

int main(int count, char **arguments)
{
    static char input[1 << 22];
    FILE *file = count == 3 ? fopen(arguments[1], "r") : NULL;
    if (!file || !fread(input, 1, sizeof input - 1, file))
        return 1;
    MUTANT = getenv("MUTANT") ? atoi(getenv("MUTANT")) : 0;
    unsigned long sum = 0;
    const char *text = input;
    for (int left = atoi(arguments[2]); left > 0; left--) {
        unsigned long length = strcspn(text, "\f");
        sum += process(text, length);
        text = text[length] ? text + length + 1 : input;
    }
    printf("%lu\n", sum);
    return 0;
}
