// An operation holds a std::mutex and a std::shared_mutex while two others wait for them.
#include <dfprof.h>

#include <chrono>
#include <mutex>
#include <shared_mutex>
#include <thread>

namespace db
{
std::mutex journal;
std::shared_mutex catalog;
} // namespace db

int main()
{
    std::thread inserter, selector;
    {
        DF_OPERATION("flush");
        std::scoped_lock both(db::journal, db::catalog);
        inserter = std::thread([] {
            DF_OPERATION("insert");
            std::lock_guard<std::mutex> guard(db::journal);
        });
        selector = std::thread([] {
            DF_OPERATION("select");
            std::shared_lock<std::shared_mutex> guard(db::catalog);
        });
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    inserter.join();
    selector.join();
}
