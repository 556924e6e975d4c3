#include <stdexcept>
#include <string>

static volatile int sink;

namespace http
{
struct Parser {
    __attribute__((noipa)) void parse(int number) const
    {
        if (number % 4 == 0)
            throw std::runtime_error("bad");
        sink = number;
    }
};

__attribute__((noipa)) void send(int number)
{
    sink = number;
}

__attribute__((noipa)) void send(const char *text)
{
    sink = static_cast<unsigned char>(*text);
}

template <typename T> __attribute__((noipa)) std::string show(T value)
{
    return std::to_string(value);
}
} // namespace http

int main()
{
    for (int i = 0; i < 12; i++) {
        try {
            http::Parser().parse(i);
        } catch (const std::runtime_error &) {
            http::send("sorry");
        }
        http::send(static_cast<int>(http::show(i).size()));
    }
}
