CREATE TABLE orders(id INTEGER PRIMARY KEY, customer TEXT, price REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
INSERT INTO orders SELECT i, printf('customer %d', i * 7919 % 211), i * 0.25 FROM n;
CREATE INDEX by_customer ON orders(customer);
SELECT customer, avg(price) FROM orders GROUP BY 1 ORDER BY 2 DESC LIMIT 10;
UPDATE orders SET price = price * 1.1 WHERE customer LIKE '%7%';
DELETE FROM orders WHERE id % 5 = 0;
SELECT count(*), sum(a.price) FROM orders a JOIN orders b USING (customer);
SELECT count(DISTINCT a.customer || b.customer) FROM orders a, orders b;
